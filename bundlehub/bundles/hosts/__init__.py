"""The git hosts, such as GitHub and GitLab."""
