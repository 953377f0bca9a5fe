import pytest

from chats import chat_model
from openai_api import add_base, client_of


@pytest.fixture(scope="session")
def chat(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("openai"), initializer_range=0.15, max_position_embeddings=1024)


@pytest.fixture
def base(server, chat):
    return add_base(server, chat[0])


@pytest.fixture
def client(server):
    with client_of(server) as made:
        yield made
