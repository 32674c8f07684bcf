"""Latent Dirichlet allocation by collapsed Gibbs sampling, on threads or on Spark."""
