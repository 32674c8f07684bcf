"""What the API does, apart from HTTP.

A route hands a parsed request to one of the services. `datasets` reads an upload with
`fityard.formats`, and stores it. `jobs` checks a request against its datasets and its algorithm,
fills in what it leaves open, and queues it. `models` loads a stored model, and predicts with it.
`sweeps` and `predict_jobs` accept those kinds of work, and `url_imports` fetches a file for
`datasets`. `webhooks` tells receivers of the end. The other modules each hold one step of those.

Services raise the errors of `fityard.errors`, which the API turns into replies.
"""
