"""What quadrature and sampling share: an unnormalized density, its tails and its marginals."""
