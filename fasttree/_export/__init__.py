"""Models in other languages and libraries. Each gives the model's own answers, or is refused."""
