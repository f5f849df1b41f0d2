"""The one reader of users' tables and settings, and the safe writer of ours."""
