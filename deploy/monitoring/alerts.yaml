# Prometheus alert rules. Scrape one API address as the job `fityard`, with a key of the role `watch`.
groups:
  - name: fityard
    rules:
      - alert: FityardDown
        expr: up{job="fityard"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The API or its Redis does not answer, or the scraper's key is revoked.
      - alert: FityardNoWorker
        expr: fityard_queue_depth > 0 and on (job, instance, backend) fityard_backend_workers == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Jobs wait for the {{ $labels.backend }} back end, and no worker has it.
      - alert: FityardLongWaits
        expr: >-
          histogram_quantile(0.9, sum by (le, backend) (rate(fityard_job_wait_seconds_bucket[1h])))
          > 600
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A tenth of the {{ $labels.backend }} jobs wait for over ten minutes. Add workers.
      - alert: FityardJobsFail
        expr: >-
          sum(increase(fityard_job_duration_seconds_count{state="failed"}[1h]))
          > 2 + 0.2 * sum(increase(fityard_job_duration_seconds_count[1h]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of the jobs fail. `fityard jobs --state failed` lists them.
      - alert: FityardServerErrors
        expr: sum(rate(fityard_request_duration_seconds_count{status=~"5.."}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The API answers with 5xx. Check its log, Redis, the disk and the bucket.
      - alert: FityardWebhooksStuck
        expr: min_over_time(fityard_webhooks_pending[30m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Webhooks are not delivered. A job's `delivery` says why.
      - alert: FityardStaleModel
        expr: fityard_alias_model_age_seconds{alias="prod"} > 30 * 86400
        labels: { severity: info }
        annotations:
          summary: The model of {{ $labels.alias }} is over 30 days old. Check what retrains it.
