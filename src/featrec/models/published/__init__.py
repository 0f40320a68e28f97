"""What the models of Zhang et al. (AAAI 2015) and their baselines share."""
