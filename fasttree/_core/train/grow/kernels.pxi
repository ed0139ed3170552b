# The one dispatch on the type of a cell.
#
# A kernel that takes a `Cell*` is compiled once for each of the four types. A problem holds
# pointers to the versions for its own type, and code that does not know the type calls those.
#
# Provides: set_layout
# Uses: criteria/stats, state/state, state/node_stats, split/presorted/float_filter,
#     split/histogram/build, split/bounded/probe, grow/find_split

cdef void fill_kernels(CellKernels* kernels, Cell* _kind) noexcept:
    kernels.init_node_stats = <InitNodeStats>init_node_stats[Cell]
    kernels.read_stats = <UseStats>read_stats[Cell]
    kernels.sum_rows = <UseStats>sum_rows[Cell]
    kernels.sum_groups = <SumGroups>sum_groups[Cell]
    kernels.sweep_index = <SweepIndex>sweep_index[Cell]
    kernels.add_claimed_blocks = <AddClaimedBlocks>add_claimed_blocks[Cell]
    kernels.search_node = <SearchNode>search_node[Cell]
    kernels.bound_row_ranges = <BoundRowRanges>bound_row_ranges[Cell]


cdef void set_layout(
    Problem* problem, int32_t n_outputs, int32_t n_classes, bint whole_weights
) noexcept:
    """Choose the type and the number of the cells in a node's stats. Regression has 0 classes."""
    cdef StatsLayout* layout = &problem.layout
    problem.rows.n_outputs, problem.rows.has_labels = n_outputs, n_classes > 0
    layout.cell_kind = cell_kind(n_classes > 0, not whole_weights)
    layout.n_classes = max(n_classes, 1)
    layout.n_cells = layout.n_classes * n_outputs
    layout.n_bytes = layout.n_cells * cell_size(layout.cell_kind)
    if layout.cell_kind == COUNT:
        fill_kernels(&problem.kernels, <Count*>NULL)
    elif layout.cell_kind == WEIGHTED_COUNT:
        fill_kernels(&problem.kernels, <WeightedCount*>NULL)
    elif layout.cell_kind == SUM:
        fill_kernels(&problem.kernels, <Sum*>NULL)
    else:
        fill_kernels(&problem.kernels, <WeightedSum*>NULL)
