# Copy this to .gitlab-ci.yml, and put your own files in place of examples/.
# CI/CD variables: FITYARD_SOURCE, what pip installs (a wheel's URL, or git+https://…),
# FITYARD_URL, and FITYARD_TOKEN, masked and protected.
default:
  image: python:3.13
  before_script:
    - pip install "$FITYARD_SOURCE"

smoke:
  stage: test
  script:
    - >
      fityard train lasso examples/readings.csv --target yield
      --validation examples/readings-held-out.csv
      --gate 'val_r2>=0.9' --local --timeout 600

promote:
  stage: deploy
  resource_group: promote
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - >
      fityard train lasso examples/readings.csv --target yield
      --validation examples/readings-held-out.csv
      --gate 'val_mse no_worse_than prod if_missing pass' --promote prod
      --label "commit=$CI_COMMIT_SHA" --timeout 3600
