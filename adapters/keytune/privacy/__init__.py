"""What must not be stored or learned: secrets, addresses and forgotten phrases."""
