from . import problems as problems
from . import saved_tasks as saved_tasks
from . import tasks as tasks
