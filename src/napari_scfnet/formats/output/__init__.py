"""How an output grows beside its name, resumes, and appears whole."""
