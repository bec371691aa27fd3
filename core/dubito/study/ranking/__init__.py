"""The stored scores, embeddings and guarantees that order the queues."""
