# Copy this to .gitlab-ci.yml, and put your own files in place of examples/.
# CI/CD variables: FITYARD_URL; FITYARD_TOKEN, masked and protected; and what pip installs, each a
# wheel's URL or git+https://…:
#   FITYARD_SOURCE         the full package, for --local
#   FITYARD_CLIENT_SOURCE  the light client; its git URL ends in #subdirectory=packaging/client
default:
  image: python:3.13

smoke:
  stage: test
  # Keep the compiled kernels, and Redis. GitLab caches only what is in the project's folder.
  variables:
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
    NUMBA_CACHE_DIR: $CI_PROJECT_DIR/.cache/fityard/kernels
  cache:
    key: fityard
    paths: [.cache/fityard]
    when: always
  before_script:
    - pip install "$FITYARD_SOURCE"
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
  before_script:
    - pip install "$FITYARD_CLIENT_SOURCE"
  script:
    - >
      fityard train lasso examples/readings.csv --target yield
      --validation examples/readings-held-out.csv
      --gate 'val_mse no_worse_than prod if_missing pass' --promote prod
      --label "commit=$CI_COMMIT_SHA" --timeout 3600
