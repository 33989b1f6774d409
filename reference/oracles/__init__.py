"""Scripts that Go tests run, to compare Stipple with other libraries."""
