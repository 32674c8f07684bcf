"""The JSON documents of the public interface, as pydantic models. Each resource has a module.

The API validates a request as a subclass of `base.Input`, which refuses unknown fields. A service
turns it into a record such as `jobs.Job`, the store keeps that as JSON, and the client parses the
same class from the reply. A change here is thus a change of the API and of what is stored: a new
field must be optional, and `versions` numbers the stored forms.

A model's docstring and its fields' descriptions are published in the OpenAPI document, so write
them for users. The client imports this package, which therefore must not need NumPy.
"""
