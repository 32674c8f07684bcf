"""The documents of the public interface."""
