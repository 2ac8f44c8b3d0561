"""The exact GP: its factorisation, and the fitting of its noise and variances."""
