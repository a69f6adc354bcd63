"""What to mask where: the policy file, and its compiled form."""
