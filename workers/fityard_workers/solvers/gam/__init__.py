"""The solver of `gam`: ridge-penalised curves, levels and pairs, at the cost of a row's cells.

    axes            each column's knots or levels, and the basis in which its prior is a ridge
    design          terms over those axes, and the map from their weights to their heights
    passes          some rows, located on the axes, and the loss and gradient over them
    preconditioner  an approximate Hessian, which also tells how much freedom each term has
    fitting         L-BFGS, and the update of each term's penalty
    screening       which pairs of columns the residuals ask for
    solver          the order of these steps, the choice of `alpha`, and the model

`fityard.algorithms.additive` explains axes, slots, terms and heights.
"""
