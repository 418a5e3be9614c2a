from bundlehub.chunks import chunks_by_size


def test_a_chunk_ends_at_its_size_and_an_item_that_is_too_large_still_passes():
    assert list(chunks_by_size([2, 3, 9, 1, 1], int, 5)) == [[2, 3], [9], [1, 1]]


def test_a_chunk_of_small_items_ends_at_their_number():
    assert list(chunks_by_size([0] * 4, int, 5, most_items=2)) == [[0, 0], [0, 0]]
