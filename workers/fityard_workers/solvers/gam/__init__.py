"""The solver of `gam`: ridge-penalised curves, levels and pairs, at the cost of a row's cells.

    axes            each column's knots or levels, and the basis in which its prior is a ridge
    design          terms over those axes, and the map from their weights to their heights
    targets         the targets and the rows' weights, in units that suit the priors
    passes          some rows, located on the axes, and the loss and gradient over them
    preconditioner  an approximate Hessian, which also tells how much freedom each term has
    fitting         L-BFGS, and the update of each term's penalty
    screening       which pairs of columns the residuals ask for
    search          the choice of penalties, pairs and `alpha`, on a sample
    solver          the order of these steps, the last fit, and the model

`fityard.algorithms.additive` explains axes, slots, terms and heights.
"""
