# Copy this to .github/workflows/train.yaml, and put your own files in place of examples/.
# Variables: FITYARD_SOURCE, what pip installs (a wheel's URL, or git+https://…), and FITYARD_URL.
# Secret: FITYARD_TOKEN.
name: train
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  FITYARD_SOURCE: ${{ vars.FITYARD_SOURCE }}

jobs:
  smoke:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$FITYARD_SOURCE"
      - name: Train without a server
        run: >
          fityard train lasso examples/readings.csv --target yield
          --validation examples/readings-held-out.csv
          --gate 'val_r2>=0.9' --local --timeout 600

  promote:
    if: github.event_name == 'push'
    needs: smoke
    runs-on: ubuntu-latest
    concurrency: promote
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$FITYARD_SOURCE"
      - name: Train on the service, and promote the model if it is no worse
        env:
          FITYARD_URL: ${{ vars.FITYARD_URL }}
          FITYARD_TOKEN: ${{ secrets.FITYARD_TOKEN }}
        run: >
          fityard train lasso examples/readings.csv --target yield
          --validation examples/readings-held-out.csv
          --gate 'val_mse no_worse_than prod if_missing pass' --promote prod
          --label "commit=$GITHUB_SHA" --timeout 3600
