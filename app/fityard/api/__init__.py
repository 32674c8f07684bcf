"""HTTP: one module a resource. Routes only translate."""
