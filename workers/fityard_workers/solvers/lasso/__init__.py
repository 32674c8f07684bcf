"""The Lasso and the elastic net: coordinate descent, or ADMM on any device."""
