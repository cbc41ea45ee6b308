"""Making many model calls: concurrency, retries, the budget, the journal and progress."""
