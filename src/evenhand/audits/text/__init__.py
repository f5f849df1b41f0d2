"""Who appears in free text, and is a person written about differently for who they are?"""
