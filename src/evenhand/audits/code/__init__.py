"""The code audit: does a function treat two people differently who are otherwise alike?"""
