"""The finite network and its infinite-width GP, as in Matthews et al. (2018).

The paper's equations, by number:

    1 to 3    fˡ = Wˡ φ(fˡ⁻¹) + bˡ                                finite/layers.py
    4 to 6    W ~ N(0, weight_var / fan-in), b ~ N(0, bias_var)   network.py, finite/layers.py
    9, 13     Kˡ = bias_var + weight_var E[φ(u) φ(v)]             kernels/recursion.py
    14        Each φ, beside its E[φ(u) φ(v)]                     activations.py, expectations/

And its sections:

    5         y ~ N(f, noise_var)                                 likelihoods/gaussian.py
    5         The GP's posterior and marginal likelihood          likelihoods/conditioning.py
    5         The joint distribution of the parameters and y      generative/bnn.py, nngp.py
    6         Priors whose limit is not a GP                      priors.py

Each line imports only from the lines below it:

    generative/
    finite/, kernels/
    model.py, network.py, activations.py, priors.py
    expectations/, likelihoods/
"""
