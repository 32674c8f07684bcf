#!/usr/bin/env bash
# Trains every algorithm on made-up data and judges the result. It needs no server.
set -euo pipefail
cd "$(dirname "$0")/../examples"

train() { fityard train "$@" --local --timeout 300; }
readings=(readings.csv --target yield --validation readings-held-out.csv)

train ipm_pa classes.svm --gate 'val_accuracy>=0.75'
train lasso "${readings[@]}" --gate 'val_r2>=0.9' --gate 'nonzeros>=10'
train generalized_lasso "${readings[@]}" --param alpha=0.2 --gate 'val_r2>=0.9'
train gam "${readings[@]}" --gate 'val_r2>=0.9'
train mlp "${readings[@]}" --gate 'val_r2>=0.8'
train trend_filter steps.csv --gate 'knots>=3' --gate 'knots<=30'
train lda notes.text --param topics=3 --param sweeps=20 --validation 0.2 --gate 'val_perplexity<=16'
