"""Long work in other processes: background jobs and a pool of workers."""
