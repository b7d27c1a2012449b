"""Global maximization: multiple starts, batches, subsamples and restrictions."""
