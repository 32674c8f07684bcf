"""A multilayer perceptron on any device. Only `solver` knows of jobs."""
