# Copy this to .github/workflows/train.yaml, and put your own files in place of examples/.
# Variables: FITYARD_URL, and what pip installs, each a wheel's URL or git+https://…:
#   FITYARD_SOURCE         the full package, for --local
#   FITYARD_CLIENT_SOURCE  the light client; its git URL ends in #subdirectory=packaging/client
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
  FITYARD_CLIENT_SOURCE: ${{ vars.FITYARD_CLIENT_SOURCE }}

jobs:
  smoke:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$FITYARD_SOURCE"
      - name: Keep the compiled kernels, and Redis
        uses: actions/cache@v4
        with:
          path: ~/.cache/fityard
          # A saved cache never changes, so each run saves its own and starts from the latest.
          key: fityard-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}
          restore-keys: fityard-${{ runner.os }}-${{ runner.arch }}-
      - run: echo "NUMBA_CACHE_DIR=$HOME/.cache/fityard/kernels" >> "$GITHUB_ENV"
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
      - run: pip install "$FITYARD_CLIENT_SOURCE"
      - name: Train on the service, and promote the model if it is no worse
        env:
          FITYARD_URL: ${{ vars.FITYARD_URL }}
          FITYARD_TOKEN: ${{ secrets.FITYARD_TOKEN }}
        run: >
          fityard train lasso examples/readings.csv --target yield
          --validation examples/readings-held-out.csv
          --gate 'val_mse no_worse_than prod if_missing pass' --promote prod
          --label "commit=$GITHUB_SHA" --timeout 3600
