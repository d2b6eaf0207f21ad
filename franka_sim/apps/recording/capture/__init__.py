"""Reads what tcpdump or Wireshark has captured of FCI. docs/capture.md describes its use and its limits.

A capture that is converted to MCAP stores no poses or explanations, so a later release explains it by its own rules.
"""
