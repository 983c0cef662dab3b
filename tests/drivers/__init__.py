"""Stand-ins and judges that let the tests run without a GPU."""
