"""All that the service keeps: records in Redis, and the files that they name.

`Store` joins the parts. `datasets`, `models`, `aliases`, `workers`, `sweeps`, `jobs`, `api_keys`
and `outbox` each read and write one kind of record. `redis` has the connections and the names of
Redis's keys, and `files` has the stored files.

A request comes from `services`, and a result from a worker. Large content is stored first, and one
transaction then writes the record that makes it visible. A record holds its document as ready-made
JSON, which the API sends on unparsed. The store knows nothing of HTTP or of training.
"""
