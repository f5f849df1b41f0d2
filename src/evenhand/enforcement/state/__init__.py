"""What a gateway stores: its sequences, its log and its policy, in a folder or in Redis."""
