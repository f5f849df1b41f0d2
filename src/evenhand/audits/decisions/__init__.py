"""Does a model decide differently for people who differ only in who they are?"""
