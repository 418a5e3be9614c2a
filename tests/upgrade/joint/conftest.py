import pytest

from tests.support.company import Company


@pytest.fixture
def company(repository, configure):
    configure(own_packages="acme/*")
    return Company(repository)
