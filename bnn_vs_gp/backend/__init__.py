"""How computations run: precision, devices, threads, memory, time budgets and checkpoints."""
