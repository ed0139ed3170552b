# Exact path-dependent Shapley values: a split on a column outside the coalition sends a row down
# both sides, in proportion to their training weights.
#
# Each column on a path has two numbers. z is the fraction of the weight that the column's splits
# let through. o is 1 if the row follows all of those splits, and 0 otherwise. The Shapley weights
# are integrals of t**a * (1 - t)**b, so a leaf gives column i its value times the integral from 0
# to 1 of
#
#     (o_i - z_i) * the product over other columns of f_j(t),   with f = z * (1 - t) + o * t.
#
# The integrand is a polynomial, so Gauss-Legendre quadrature is exact. A depth-first walk carries
# the product down the tree at each quadrature point, and the sum over leaves back up. Each branch
# adds the change in (o - z) / f to its column's contribution. The cost of a node is therefore
# linear in the depth, not quadratic.
#
# Provides: max_columns_on_a_path, add_shapley_values
# Uses: layout, descent, fractional

cdef enum:
    SHAPLEY_ROWS = 64  # rows that go through the tree together
    MAX_SCRATCH_VALUES = 1 << 22  # a block has fewer rows if its scratch space would exceed this
    # Two more values of a side, after 0 for left and 1 for right. NO_BRANCH is for a category that
    # has no branch at the node, and BOTH_SIDES for a missing value in a C4.5 tree.
    NO_BRANCH = 2
    BOTH_SIDES = 3


cdef struct PathNode:
    # A node on the current path, and the branch that leads into it.
    size_t at
    int32_t n_taken, n_branches
    int32_t column  # the column that the parent splits on
    int32_t earlier  # the depth of the previous branch on the same column, or 0
    double share, earlier_share  # the column's z after this branch, and after `earlier`
    double* entering  # by row: o before this branch, or 0 if the column does not count
    double* passing  # by row: o after this branch
    uint8_t* sides  # by row
    double* products  # by point and row
    double* sums  # by output, point and row
    uint8_t* is_summed  # by output: whether `sums` has been written; if not, it counts as zero


cdef struct ShapleyState:
    PathNode* path
    int32_t* last_split_on  # by column: the depth of its last branch on the path, or 0
    const double* points
    const double* weights
    Py_ssize_t n_points, n_rows, n_outputs
    const double* rows  # row-major
    double* contributions  # by row, column and output
    Py_ssize_t n_columns, width


cdef void route_rows(
    FractionalPredictor tree, const ShapleyState* state, PathNode* current
) noexcept nogil:
    """Set the side that each row takes at the current node."""
    cdef const PackedNode* node = &tree.tree.nodes[current.at]
    cdef const double* row
    cdef Py_ssize_t i
    current.n_taken, current.n_branches = 0, 2
    for i in range(state.n_rows):
        row = state.rows + i * state.n_columns
        current.sides[i] = step(tree.tree, current.at, row, 8, tree.tree.tests != NULL) - node.left
    for i in range(state.n_rows if tree.spreads_missing else 0):
        row = state.rows + i * state.n_columns
        if isnan(row[node.column]):
            current.sides[i] = BOTH_SIDES
        elif tree.tree.kinds[current.at] & (MASKED | TESTED) and not has_branch(
            tree.tree, current.at, &tree.split_infos[node.left // 2], row[node.column]
        ):
            current.sides[i], current.n_branches = NO_BRANCH, 3


cdef void enter_branch(
    const ShapleyState* state, PathNode* current, uint8_t side, double share
) noexcept nogil:
    """Compute the products below a branch, by replacing its column's factor f."""
    cdef const PathNode* parent = current - 1
    cdef const double* before = state.path[current.earlier].passing
    cdef Py_ssize_t n_rows = state.n_rows, point, i
    cdef double t, old, if_entering, if_passing
    current.earlier_share = state.path[current.earlier].share
    current.share = current.earlier_share * share
    for i in range(n_rows):
        current.entering[i] = before[i] * (parent.sides[i] != BOTH_SIDES)
        current.passing[i] = before[i] * (parent.sides[i] == side)
    for point in range(state.n_points):
        t = state.points[point]
        old = current.earlier_share * (1 - t) + t
        if_entering, if_passing = current.share * (1 - t) / old - share, t / old
        for i in range(n_rows):
            current.products[point * n_rows + i] = parent.products[point * n_rows + i] * (
                share + if_entering * current.entering[i] + if_passing * current.passing[i]
            )


cdef inline void set_leaf_sums(
    const ShapleyState* state, PathNode* current, const double* node_value
) noexcept nogil:
    cdef Py_ssize_t size = state.n_points * state.n_rows, output, i
    cdef double value
    for output in range(state.n_outputs):
        value = node_value[output]
        current.is_summed[output] = value != 0
        for i in range(size if value else 0):
            current.sums[output * size + i] = value * current.products[i]


cdef void add_branch_contributions(
    const ShapleyState* state, const PathNode* current, Py_ssize_t output
) noexcept nogil:
    cdef double by_row[SHAPLEY_ROWS]
    cdef Py_ssize_t n_rows = state.n_rows, stride = state.n_columns * state.width, point, i
    cdef const double* sums = current.sums + output * state.n_points * n_rows
    cdef double* contributions = state.contributions + current.column * state.width + output
    cdef double t, old, if_entering, if_passing
    memset(by_row, 0, n_rows * sizeof(double))
    for point in range(state.n_points):
        t = state.points[point]
        old = current.earlier_share * (1 - t) + t
        if_entering = -state.weights[point] / ((1 - t) * old)
        if_passing = state.weights[point] / ((1 - t) * (current.share * (1 - t) + t))
        for i in range(n_rows):
            by_row[i] += sums[point * n_rows + i] * (
                if_entering * current.entering[i] + if_passing * current.passing[i]
            )
    for i in range(n_rows):
        contributions[i * stride] += by_row[i]


cdef inline void leave_branch(const ShapleyState* state, PathNode* current) noexcept nogil:
    """Add a finished branch's contributions, and add its sums to those of its parent."""
    cdef PathNode* parent = current - 1
    cdef Py_ssize_t size = state.n_points * state.n_rows, output, i
    cdef double* target
    cdef const double* sums
    state.last_split_on[current.column] = current.earlier
    for output in range(state.n_outputs):
        if not current.is_summed[output]:
            continue
        add_branch_contributions(state, current, output)
        target, sums = parent.sums + output * size, current.sums + output * size
        if parent.is_summed[output]:
            for i in range(size):
                target[i] += sums[i]
        else:
            memcpy(target, sums, size * sizeof(double))
            parent.is_summed[output] = True


cdef void explain_block(FractionalPredictor tree, const ShapleyState* state) noexcept nogil:
    cdef PathNode* current = state.path
    cdef const SplitInfo* info
    cdef const PackedNode* node
    cdef Py_ssize_t i
    cdef int side
    for i in range(state.n_points * state.n_rows):
        current.products[i] = 1
    for i in range(state.n_rows):
        current.passing[i] = 1
    current.at, current.share = 0, 1
    route_rows(tree, state, current)
    memset(current.is_summed, 0, state.n_outputs)
    while current.n_taken < current.n_branches or current != state.path:
        if current.n_taken == current.n_branches:
            leave_branch(state, current)
            current -= 1
            continue
        node, side = &tree.tree.nodes[current.at], current.n_taken
        info = &tree.split_infos[node.left // 2]
        current.n_taken += 1
        current += 1
        current.at, current.column = node.left + side, node.column
        current.earlier = state.last_split_on[node.column]
        current.n_taken = current.n_branches = 0
        state.last_split_on[node.column] = current - state.path
        if side == NO_BRANCH:
            enter_branch(state, current, side, 0)
            set_leaf_sums(state, current, &tree.node_values[info.node_id, 0])
            continue
        enter_branch(state, current, side, 1 - info.left_share if side else info.left_share)
        node = &tree.tree.nodes[current.at]
        if node.left == current.at:
            set_leaf_sums(state, current, &tree.node_values[<int32_t>node.threshold.bits, 0])
        else:
            route_rows(tree, state, current)
            memset(current.is_summed, 0, state.n_outputs)


def max_columns_on_a_path(FractionalPredictor tree):
    """Return the largest number of distinct columns that any path splits on."""
    cdef int32_t[::1] uses = np.zeros(tree.n_columns, np.int32)
    # An item of the stack is the index of a node to enter, or its complement (~) to leave it.
    cdef Py_ssize_t[::1] stack = np.zeros(2 * tree.tree.depth + 1, np.intp)
    cdef Py_ssize_t stack_size = 1, n_used = 0, most = 0, at
    cdef const PackedNode* node
    while stack_size:
        stack_size -= 1
        at = stack[stack_size]
        node = &tree.tree.nodes[max(at, ~at)]
        if at < 0:
            uses[node.column] -= 1
            n_used -= uses[node.column] == 0
        elif node.left != at:
            n_used += uses[node.column] == 0
            uses[node.column] += 1
            most = max(most, n_used)
            stack[stack_size], stack[stack_size + 1] = ~at, node.left
            stack[stack_size + 2] = node.left + 1
            stack_size += 3
    return most


def add_shapley_values(
    FractionalPredictor tree,
    const double[::1] points,
    const double[::1] weights,
    const double[:, ::1] rows,
    double[:, :, ::1] contributions,
    Py_ssize_t first_output,
):
    """Add a tree's Shapley values to `contributions`, which is by row, column and output.

    `points` and `weights` are a quadrature rule on (0, 1).
    """
    cdef Py_ssize_t n_outputs = tree.node_values.shape[1]
    cdef Py_ssize_t path_size = tree.tree.depth + 1, start = 0, n
    if not (
        rows.shape[1] == contributions.shape[1] == tree.n_columns
        and len(rows) == len(contributions)
        and 0 <= first_output <= contributions.shape[2] - n_outputs
        and len(points) == len(weights) > 0
        and path_size > 1
    ):
        raise ValueError("The rows, contributions and quadrature rule do not fit this tree.")
    cdef Py_ssize_t by_row = 3 + len(points) * (1 + n_outputs)
    cdef Py_ssize_t block = max(min(MAX_SCRATCH_VALUES // (by_row * path_size), SHAPLEY_ROWS), 1)
    cdef double[:, ::1] scratch = np.empty((path_size, block * by_row + n_outputs))
    cdef uint8_t[::1] path = np.empty(path_size * sizeof(PathNode), np.uint8)
    cdef int32_t[::1] last_split_on = np.zeros(tree.n_columns, np.int32)
    cdef ShapleyState state = ShapleyState(
        <PathNode*>&path[0], &last_split_on[0], &points[0], &weights[0], len(points), 0,
        n_outputs, NULL, NULL, tree.n_columns, contributions.shape[2],
    )
    cdef PathNode* current
    for n in range(path_size):
        current = &state.path[n]
        current.entering, current.passing = &scratch[n, 0], &scratch[n, block]
        current.sides, current.products = <uint8_t*>&scratch[n, 2 * block], &scratch[n, 3 * block]
        current.sums = current.products + state.n_points * block
        current.is_summed = <uint8_t*>&scratch[n, block * by_row]
    with nogil:
        while start < len(rows):
            state.n_rows = min(block, len(rows) - start)
            state.rows = &rows[start, 0]
            state.contributions = &contributions[start, 0, first_output]
            explain_block(tree, &state)
            start += block
