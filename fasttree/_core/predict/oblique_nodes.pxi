# A compact layout of ensembles with oblique splits, which partition.pxi reads.
#
# Each split is one record, with its terms inside it. A visit then waits for memory once, where a
# `PackedNode` makes it wait in turn for the node, its test, and the test's terms.
#
# Provides: LEAF_NODE, THRESHOLD_NODE, SUM_NODE, OTHER_NODE, N_NODE_KINDS, Link, ObliqueNode,
#     ObliqueTrees, node_at, lay_out_oblique_trees
# Uses: layout

cdef enum:
    # The kinds of node.
    LEAF_NODE
    THRESHOLD_NODE
    SUM_NODE
    OTHER_NODE  # a split on categories, or one with surrogates
    N_NODE_KINDS

# A node's kind, plus N_NODE_KINDS times its label if it is a leaf, or else its offset in words.
ctypedef uint32_t Link


cdef packed struct Term:
    double weight
    uint32_t column


cdef struct ObliqueNode:
    # A SUM_NODE is followed by its terms.
    double threshold
    Link children[2]
    uint32_t operand  # by kind: the column, the number of terms, or the index of the `PackedNode`
    uint32_t missing_right


cdef struct ObliqueTrees:
    uint64_t* words  # the records of all splits
    Link* roots  # by tree


cdef inline ObliqueNode* node_at(const uint64_t* words, Link link) noexcept nogil:
    return <ObliqueNode*>(words + link // N_NODE_KINDS)


cdef inline const Test* sum_at(const Layout* tree, size_t at) noexcept:
    """Return a node's test if it is a threshold on a sum and has no surrogates, and else NULL."""
    if not tree.kinds[at] & TESTED:
        return NULL
    cdef const Test* test = &tree.tests[tree.nodes[at].threshold.bits]
    cdef bint is_threshold = not (isnan(test.threshold) or test.flags & LOW_RIGHT)
    return test if test.n_terms and test.last and is_threshold else NULL


cdef void write_node(const Layout* tree, size_t at, const Link* links, uint64_t* words) noexcept:
    cdef const PackedNode* packed = &tree.nodes[at]
    cdef const Test* test = sum_at(tree, at)
    cdef ObliqueNode* node = node_at(words, links[at])
    cdef int32_t i
    node.children[0], node.children[1] = links[packed.left], links[packed.left + 1]
    node.missing_right = tree.kinds[at] & MISSING_RIGHT
    if test != NULL:
        node.threshold, node.operand = test.threshold, test.n_terms
        for i in range(test.n_terms):
            (<Term*>(node + 1))[i] = Term(test.weights[i], test.columns[i])
    elif links[at] % N_NODE_KINDS == THRESHOLD_NODE:
        node.threshold, node.operand = packed.threshold.value, packed.column
    else:
        node.operand = at


cdef ObliqueTrees lay_out_oblique_trees(Trees trees) except *:
    """Return the trees in this layout. Its pointers are NULL if they are too large for it."""
    cdef const Layout* tree = &trees.tree
    cdef Link[::1] links = np.empty(trees.n_nodes, np.uint32)
    cdef uint64_t n_words = 0, link
    cdef const Test* test
    cdef Py_ssize_t at
    for at in range(trees.n_nodes):
        link = N_NODE_KINDS * n_words
        if tree.nodes[at].left == at:
            link = N_NODE_KINDS * (tree.nodes[at].threshold.bits & 0xFFFFFFFFU) + LEAF_NODE
        elif (test := sum_at(tree, at)) != NULL:
            link += SUM_NODE
            n_words += (sizeof(ObliqueNode) + test.n_terms * sizeof(Term) + 7) // 8
        else:
            link += OTHER_NODE if tree.kinds[at] & (MASKED | TESTED) else THRESHOLD_NODE
            n_words += sizeof(ObliqueNode) // 8
        if link >> 32:
            return ObliqueTrees(NULL, NULL)
        links[at] = <Link>link
    cdef ObliqueTrees oblique = ObliqueTrees(
        <uint64_t*>trees.allocate(8 * n_words), <Link*>trees.allocate(trees.n_trees * sizeof(Link))
    )
    for at in range(trees.n_trees):
        oblique.roots[at] = links[tree.roots[at]]
    for at in range(trees.n_nodes):
        if tree.nodes[at].left != at:
            write_node(tree, at, &links[0], oblique.words)
    return oblique
