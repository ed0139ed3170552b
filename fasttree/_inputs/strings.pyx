"""Dictionary encoding of the strings in a column of pandas, Polars or PyArrow.

The column is read through Arrow's C stream interface, with no copy. Categories are mostly short, so
two 64-bit words identify one. Comparing them is several times as fast as those libraries' own
encoders, which would take longer than growing the tree.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

cimport numpy as cnp

cnp.import_array()

cdef enum:
    WORD = 8
    SLOT_BITS = 12
    SLOTS = 1 << SLOT_BITS
    MAX_DISTINCT = SLOTS // 8
    MAX_INLINE = 12  # a view holds a string of up to so many bytes itself

ctypedef fused Offset:
    int32_t
    int64_t


# Arrow's C interface fixes the layout of these four.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags, n_children
    void* children
    void* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data


cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const uint8_t** buffers
    void* children
    void* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept


cdef struct StringView:
    int32_t length, prefix, buffer, start


cdef struct Key:
    uint64_t head, tail  # the first and last 8 bytes, which cover a string of up to 16
    int64_t length
    const uint8_t* text


cdef uint64_t PREFIX_MASKS[WORD + 1]
for _length in range(WORD + 1):
    memset(&PREFIX_MASKS[_length], 255, _length)


cdef inline Key key_of(const uint8_t* text, int64_t length) noexcept:
    """Return a string's key. At least 8 bytes of `text` must be readable."""
    cdef Key key = Key(0, 0, length, text)
    memcpy(&key.head, text, WORD)
    memcpy(&key.tail, text + max(length - WORD, 0), WORD)
    key.head &= PREFIX_MASKS[min(length, WORD)]
    key.tail &= PREFIX_MASKS[min(length, WORD)]
    return key


cdef inline size_t slot_of(Key key) noexcept:
    return (key.head * 0x9E3779B97F4A7C15ULL + key.tail * 0xBF58476D1CE4E5B9ULL) >> 64 - SLOT_BITS


cdef inline bint are_equal(const Key* one, Key other) noexcept:
    if one.head != other.head or one.length != other.length:
        return False
    return other.length <= WORD or one.tail == other.tail and (
        other.length <= 2 * WORD or memcmp(one.text, other.text, other.length) == 0
    )


cdef inline bint is_null(const uint8_t* validity, size_t row) noexcept:
    return validity != NULL and not validity[row // 8] >> row % 8 & 1


cdef inline const uint8_t* validity_of(const ArrowArray* chunk) noexcept:
    return chunk.buffers[0] if chunk.null_count else NULL


cdef inline int64_t offset_at(const Offset* offsets, int64_t row) noexcept:
    cdef Offset offset
    memcpy(&offset, <const char*>offsets + row * sizeof(Offset), sizeof(Offset))  # maybe unaligned
    return offset


cdef inline bint are_letters(const Offset* offsets, int64_t first, int64_t count) noexcept:
    """Say whether each string is one byte long, as codes such as Y and N are."""
    cdef uint64_t start = offset_at(offsets, first), misfits = 0
    cdef int64_t i
    if <int64_t>start < 0 or offset_at(offsets, first + count) - start != <uint64_t>count:
        return False
    for i in range(count):
        misfits |= offset_at(offsets, first + i) - start - i
    return misfits == 0


class _Unsuited(Exception):
    """The column is malformed, or its library's encoder is better for it."""


@cython.final
cdef class _Dictionary:
    """A hash table that numbers strings from 1, as they appear. The number 0 stands for null."""

    cdef int16_t slots[SLOTS]
    cdef Key keys[MAX_DISTINCT + 1]  # by number
    cdef list texts
    cdef int64_t n_probes_left

    def __cinit__(self, int64_t n_rows):
        self.texts, self.n_probes_left = [], 2 * n_rows + SLOTS
        self.keys[0].length = -1  # so that an empty slot matches no string

    cdef inline int number_of(self, const uint8_t* text, int64_t length) except -1:
        cdef Key key = key_of(text, length)
        cdef int number = self.slots[slot_of(key)]
        return number if are_equal(&self.keys[number], key) else self.probe(text, length)

    cdef int probe(self, const uint8_t* text, int64_t length) except -1:
        """Find a string that is not in its first slot, or add it."""
        cdef Key key = key_of(text, length)
        cdef size_t slot = slot_of(key)
        while self.slots[slot] and not are_equal(&self.keys[self.slots[slot]], key):
            slot = (slot + 1) % SLOTS
            self.n_probes_left -= 1
        if self.n_probes_left < 0 or (not self.slots[slot] and len(self.texts) == MAX_DISTINCT):
            raise _Unsuited
        if not self.slots[slot]:
            copy = (<const char*>text)[:length]
            self.texts.append(copy)
            self.slots[slot], key.text = len(self.texts), copy
            self.keys[len(self.texts)] = key
        return self.slots[slot]

    cdef add_letters(self, const uint8_t* letters, int64_t count, int16_t* numbers):
        """Number strings of one byte, which need no hashing."""
        cdef int16_t by_letter[256]
        cdef uint8_t padded[WORD]
        cdef int64_t i
        memset(by_letter, 0, sizeof(by_letter))
        for i in range(count):
            numbers[i] = by_letter[letters[i]]
            if numbers[i] == 0:
                memset(padded, letters[i], WORD)
                numbers[i] = by_letter[letters[i]] = self.probe(padded, 1)

    cdef add_views(self, const ArrowArray* chunk, int16_t* numbers):
        """Number a chunk of the type `string_view`. Its last buffer has the sizes of the text's."""
        cdef const int64_t* sizes = <const int64_t*>chunk.buffers[chunk.n_buffers - 1]
        cdef const uint8_t* validity = validity_of(chunk)
        cdef const uint8_t* at = chunk.buffers[1] + chunk.offset * sizeof(StringView)
        cdef StringView view
        cdef int64_t i
        for i in range(chunk.length):
            memcpy(&view, at + i * sizeof(StringView), sizeof(StringView))
            if is_null(validity, chunk.offset + i):
                numbers[i] = 0
            elif 0 <= view.length <= MAX_INLINE:
                numbers[i] = self.number_of(at + i * sizeof(StringView) + 4, view.length)
            elif 0 <= view.buffer < chunk.n_buffers - 3 and (
                0 <= view.start < <int64_t>view.start + view.length <= sizes[view.buffer]
            ):
                numbers[i] = self.number_of(
                    chunk.buffers[2 + view.buffer] + view.start, view.length
                )
            else:
                raise _Unsuited

    cdef list sort(self, int16_t* codes, Py_ssize_t n_rows):
        """Return the strings in order, and replace each row's number by its index into them."""
        cdef int16_t indices[MAX_DISTINCT + 1]
        cdef list ordered = sorted(self.texts)
        cdef dict index_of = {text: index for index, text in enumerate(ordered)}
        cdef Py_ssize_t i
        indices[0] = -1
        for i, text in enumerate(self.texts):
            indices[i + 1] = index_of[text]
        for i in range(n_rows):
            codes[i] = indices[codes[i]]
        return [(<bytes>text).decode("utf-8", "replace") for text in ordered]


cdef add_strings(
    _Dictionary dictionary, const ArrowArray* chunk, const Offset* offsets, int16_t* numbers
):
    """Number a chunk of the type `string` or `large_string`."""
    cdef const uint8_t* validity = validity_of(chunk)
    cdef const uint8_t* text = chunk.buffers[2]
    cdef int64_t first = chunk.offset, count = chunk.length, i = 0, start, end
    cdef int64_t size = offset_at(offsets, first + count)
    cdef uint64_t padded = 0
    if validity == NULL and are_letters(offsets, first, count):
        return dictionary.add_letters(text + size - count, count, numbers)
    # For as long as the strings fit in a word, the compiler can drop half the work.
    while i < count and size >= WORD:
        start, end = offset_at(offsets, first + i), offset_at(offsets, first + i + 1)
        if <uint64_t>start > <uint64_t>(size - WORD) or <uint64_t>end - start > WORD:
            break
        numbers[i] = 0 if is_null(validity, first + i) else dictionary.number_of(
            text + start, min(<uint64_t>end - start, <uint64_t>WORD)
        )
        i += 1
    for i in range(i, count):
        start, end = offset_at(offsets, first + i), offset_at(offsets, first + i + 1)
        if not 0 <= start <= end <= size:
            raise _Unsuited
        if is_null(validity, first + i):
            numbers[i] = 0
        elif size - start >= WORD:
            numbers[i] = dictionary.number_of(text + start, end - start)
        else:
            memcpy(&padded, text + start if end > start else <const uint8_t*>b"", end - start)
            numbers[i] = dictionary.number_of(<const uint8_t*>&padded, end - start)


cdef add_chunks(_Dictionary dictionary, ArrowArrayStream* stream, int16_t* numbers, int64_t n_rows):
    cdef ArrowSchema schema
    cdef ArrowArray chunk
    if stream.get_schema(stream, &schema):
        raise _Unsuited
    cdef bytes layout = schema.format
    schema.release(&schema)
    while n_rows:
        if stream.get_next(stream, &chunk) or chunk.release == NULL:
            raise _Unsuited
        try:
            if chunk.length > n_rows or layout not in (b"u", b"U", b"vu"):
                raise _Unsuited
            if chunk.length and layout == b"u":
                add_strings(dictionary, &chunk, <const int32_t*>chunk.buffers[1], numbers)
            elif chunk.length and layout == b"U":
                add_strings(dictionary, &chunk, <const int64_t*>chunk.buffers[1], numbers)
            elif chunk.length:
                dictionary.add_views(&chunk, numbers)
            numbers += chunk.length
            n_rows -= chunk.length
        finally:
            chunk.release(&chunk)


def encode_few(column):
    """Return a column's distinct strings in order, and each row's index into them, or -1 for null.

    Return None if there are many distinct strings, or many that start and end alike. The library's
    own encoder is better for those.
    """
    cdef cnp.npy_intp n_rows = len(column)
    cdef cnp.ndarray codes = cnp.PyArray_SimpleNew(1, &n_rows, cnp.NPY_INT16)
    cdef _Dictionary dictionary = _Dictionary(n_rows)
    capsule = column.__arrow_c_stream__(None)  # it releases the stream when it is freed
    cdef void* stream = PyCapsule_GetPointer(capsule, "arrow_array_stream")
    try:
        add_chunks(dictionary, <ArrowArrayStream*>stream, <int16_t*>codes.data, n_rows)
    except _Unsuited:
        return None
    return dictionary.sort(<int16_t*>codes.data, n_rows), codes
