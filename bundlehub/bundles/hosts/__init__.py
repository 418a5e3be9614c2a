"""The git hosts. Each kind of host is one class, which holds its API, its links and its webhook.

To add one, subclass `Host` (or `RestHost`) in a new file here, and name the class in `registry.HOST_CLASSES`.
"""
