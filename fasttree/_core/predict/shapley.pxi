# Exact Shapley values, where an unknown column sends a row down both sides by the training
# weights. Included by traversal.pyx.
#
# Along a path, a column has the share z of the weight that its splits let through, and o, which is
# 1 if the row passes them all. The Shapley weights are integrals of t**a * (1 - t)**b, so a leaf
# gives column i its value times the integral from 0 to 1 of
#
#     (o_i - z_i) * the product over other columns of f_j(t),   with f = z * (1 - t) + o * t.
#
# That is a polynomial, which Gauss's quadrature integrates exactly. A walk carries the product down
# at each point, and the sum over leaves up. Each branch then credits its column with the change in
# (o - z) / f. A node thus costs as much as its depth, and not the square of that.
#
# Provides: most_columns_on_a_path, add_shapley_values
# Uses: layout, descent, fractional

cdef enum:
    SHAPLEY_ROWS = 64  # that go through the tree together
    SHAPLEY_CELLS = 1 << 22  # of scratch space, if that means fewer
    OWN_ANSWER = 2  # as a side: the row has a level that the node has no branch for
    BOTH_SIDES = 3


cdef struct Stage:
    # A node on the path, and the branch into it.
    size_t at
    int32_t n_taken, n_branches
    int32_t column, earlier  # the stage of the last branch above on that column, or 0
    double share, earlier_share  # the column's z here, and there
    double* entering  # by row: o before this branch, or 0 if the column does not count
    double* passing  # and o after it
    uint8_t* sides  # by row
    double* products  # by point and row
    double* sums  # by output, point and row
    uint8_t* is_summed  # by output


cdef struct Walk:
    Stage* stages
    int32_t* latest  # by column: its last stage on the path
    const double* points
    const double* weights
    Py_ssize_t n_points, n_rows, n_outputs
    const double* rows  # row-major
    double* credits  # by row, column and output
    Py_ssize_t n_columns, width


cdef void decide_rows(Spreader tree, const Walk* walk, Stage* stage) noexcept nogil:
    cdef const Fork* fork = &tree.tree.forks[stage.at]
    cdef const double* row
    cdef Py_ssize_t i
    stage.n_taken, stage.n_branches = 0, 2
    for i in range(walk.n_rows):
        row = walk.rows + i * walk.n_columns
        stage.sides[i] = step(tree.tree, stage.at, row, 8, tree.tree.tests != NULL) - fork.left
    for i in range(walk.n_rows if tree.spreads else 0):
        row = walk.rows + i * walk.n_columns
        if isnan(row[fork.column]):
            stage.sides[i] = BOTH_SIDES
        elif tree.tree.kinds[stage.at] & (MASKED | TESTED) and not has_branch(
            tree.tree, stage.at, &tree.junctions[fork.left // 2], row[fork.column]
        ):
            stage.sides[i], stage.n_branches = OWN_ANSWER, 3


cdef void enter_branch(const Walk* walk, Stage* stage, uint8_t side, double share) noexcept nogil:
    """Take the column's old factor out of the products, and put its new one in."""
    cdef const Stage* above = stage - 1
    cdef const double* before = walk.stages[stage.earlier].passing
    cdef Py_ssize_t n_rows = walk.n_rows, point, i
    cdef double t, old, if_entering, if_passing
    stage.earlier_share = walk.stages[stage.earlier].share
    stage.share = stage.earlier_share * share
    for i in range(n_rows):
        stage.entering[i] = before[i] * (above.sides[i] != BOTH_SIDES)
        stage.passing[i] = before[i] * (above.sides[i] == side)
    for point in range(walk.n_points):
        t = walk.points[point]
        old = stage.earlier_share * (1 - t) + t
        if_entering, if_passing = stage.share * (1 - t) / old - share, t / old
        for i in range(n_rows):
            stage.products[point * n_rows + i] = above.products[point * n_rows + i] * (
                share + if_entering * stage.entering[i] + if_passing * stage.passing[i]
            )


cdef inline void answer_stage(const Walk* walk, Stage* stage, const double* answer) noexcept nogil:
    cdef Py_ssize_t size = walk.n_points * walk.n_rows, output, i
    cdef double value
    for output in range(walk.n_outputs):
        value = answer[output]
        stage.is_summed[output] = value != 0
        for i in range(size if value else 0):
            stage.sums[output * size + i] = value * stage.products[i]


cdef void credit_branch(const Walk* walk, const Stage* stage, Py_ssize_t output) noexcept nogil:
    cdef double by_row[SHAPLEY_ROWS]
    cdef Py_ssize_t n_rows = walk.n_rows, stride = walk.n_columns * walk.width, point, i
    cdef const double* sums = stage.sums + output * walk.n_points * n_rows
    cdef double* credits = walk.credits + stage.column * walk.width + output
    cdef double t, old, if_entering, if_passing
    memset(by_row, 0, n_rows * sizeof(double))
    for point in range(walk.n_points):
        t = walk.points[point]
        old = stage.earlier_share * (1 - t) + t
        if_entering = -walk.weights[point] / ((1 - t) * old)
        if_passing = walk.weights[point] / ((1 - t) * (stage.share * (1 - t) + t))
        for i in range(n_rows):
            by_row[i] += sums[point * n_rows + i] * (
                if_entering * stage.entering[i] + if_passing * stage.passing[i]
            )
    for i in range(n_rows):
        credits[i * stride] += by_row[i]


cdef inline void leave_stage(const Walk* walk, Stage* stage) noexcept nogil:
    cdef Stage* above = stage - 1
    cdef Py_ssize_t size = walk.n_points * walk.n_rows, output, i
    cdef double* target
    cdef const double* sums
    walk.latest[stage.column] = stage.earlier
    for output in range(walk.n_outputs):
        if not stage.is_summed[output]:
            continue
        credit_branch(walk, stage, output)
        target, sums = above.sums + output * size, stage.sums + output * size
        if above.is_summed[output]:
            for i in range(size):
                target[i] += sums[i]
        else:
            memcpy(target, sums, size * sizeof(double))
            above.is_summed[output] = True


cdef void credit_block(Spreader tree, const Walk* walk) noexcept nogil:
    cdef Stage* stage = walk.stages
    cdef const Junction* junction
    cdef const Fork* fork
    cdef Py_ssize_t i
    cdef int side
    for i in range(walk.n_points * walk.n_rows):
        stage.products[i] = 1
    for i in range(walk.n_rows):
        stage.passing[i] = 1
    stage.at, stage.share = 0, 1
    decide_rows(tree, walk, stage)
    memset(stage.is_summed, 0, walk.n_outputs)
    while stage.n_taken < stage.n_branches or stage != walk.stages:
        if stage.n_taken == stage.n_branches:
            leave_stage(walk, stage)
            stage -= 1
            continue
        fork, side = &tree.tree.forks[stage.at], stage.n_taken
        junction = &tree.junctions[fork.left // 2]
        stage.n_taken += 1
        stage += 1
        stage.at, stage.column = fork.left + side, fork.column
        stage.earlier = walk.latest[fork.column]
        stage.n_taken = stage.n_branches = 0
        walk.latest[fork.column] = stage - walk.stages
        if side == OWN_ANSWER:
            enter_branch(walk, stage, side, 0)
            answer_stage(walk, stage, &tree.answers[junction.node, 0])
            continue
        enter_branch(walk, stage, side, 1 - junction.left_share if side else junction.left_share)
        fork = &tree.tree.forks[stage.at]
        if fork.left == stage.at:
            answer_stage(walk, stage, &tree.answers[<int32_t>fork.threshold.bits, 0])
        else:
            decide_rows(tree, walk, stage)
            memset(stage.is_summed, 0, walk.n_outputs)


def most_columns_on_a_path(Spreader tree):
    cdef int32_t[::1] uses = np.zeros(tree.n_columns, np.int32)
    cdef Py_ssize_t[::1] waiting = np.zeros(2 * tree.tree.depth + 1, np.intp)  # ~ to leave a fork
    cdef Py_ssize_t n_waiting = 1, n_used = 0, most = 0, at
    cdef const Fork* fork
    while n_waiting:
        n_waiting -= 1
        at = waiting[n_waiting]
        fork = &tree.tree.forks[max(at, ~at)]
        if at < 0:
            uses[fork.column] -= 1
            n_used -= uses[fork.column] == 0
        elif fork.left != at:
            n_used += uses[fork.column] == 0
            uses[fork.column] += 1
            most = max(most, n_used)
            waiting[n_waiting], waiting[n_waiting + 1] = ~at, fork.left
            waiting[n_waiting + 2] = fork.left + 1
            n_waiting += 3
    return most


def add_shapley_values(
    Spreader tree,
    const double[::1] points,
    const double[::1] weights,
    const double[:, ::1] rows,
    double[:, :, ::1] credits,
    Py_ssize_t first_output,
):
    """Add to the credits by row, column and output, given a quadrature rule on (0, 1)."""
    cdef Py_ssize_t n_outputs = tree.answers.shape[1], n_stages = tree.tree.depth + 1, start = 0, n
    if not (
        rows.shape[1] == credits.shape[1] == tree.n_columns
        and len(rows) == len(credits)
        and 0 <= first_output <= credits.shape[2] - n_outputs
        and len(points) == len(weights) > 0
        and n_stages > 1
    ):
        raise ValueError("The rows, their credits and the quadrature do not fit this tree.")
    cdef Py_ssize_t by_row = 3 + len(points) * (1 + n_outputs)
    cdef Py_ssize_t block = max(min(SHAPLEY_CELLS // (by_row * n_stages), SHAPLEY_ROWS), 1)
    cdef double[:, ::1] scratch = np.empty((n_stages, block * by_row + n_outputs))
    cdef uint8_t[::1] stages = np.empty(n_stages * sizeof(Stage), np.uint8)
    cdef int32_t[::1] latest = np.zeros(tree.n_columns, np.int32)
    cdef Walk walk = Walk(
        <Stage*>&stages[0], &latest[0], &points[0], &weights[0], len(points), 0, n_outputs, NULL,
        NULL, tree.n_columns, credits.shape[2],
    )
    cdef Stage* stage
    for n in range(n_stages):
        stage = &walk.stages[n]
        stage.entering, stage.passing = &scratch[n, 0], &scratch[n, block]
        stage.sides, stage.products = <uint8_t*>&scratch[n, 2 * block], &scratch[n, 3 * block]
        stage.sums = stage.products + walk.n_points * block
        stage.is_summed = <uint8_t*>&scratch[n, block * by_row]
    with nogil:
        while start < len(rows):
            walk.n_rows = min(block, len(rows) - start)
            walk.rows, walk.credits = &rows[start, 0], &credits[start, 0, first_output]
            credit_block(tree, &walk)
            start += block
