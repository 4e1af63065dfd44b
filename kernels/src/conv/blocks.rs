//! Cuts a grid of images by rows by columns into blocks, and shares work among threads.

use crate::workers::Team;
use core::ops::Range;

/// Equal blocks that cover a grid. Those at its far edges may be smaller.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocks {
    grid: [usize; 3],
    /// The images, rows and columns of a full block.
    pub sides: [usize; 3],
}

/// One block of a grid.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub image: usize,
    pub row: usize,
    pub col: usize,
    pub images: usize,
    pub rows: usize,
    pub cols: usize,
}

impl Blocks {
    /// Neither the grid nor the block may be empty.
    pub fn new(grid: [usize; 3], sides: [usize; 3]) -> Self {
        Self { grid, sides }
    }

    /// Blocks of about `most` cells that follow each other in row-major order: whole images, whole
    /// rows of one image, or a multiple of `unit` columns of one row.
    pub fn consecutive(grid: [usize; 3], most: usize, unit: usize) -> Self {
        let [images, rows, cols] = grid;
        let sides = if most >= rows * cols {
            [even_piece(images, most / (rows * cols), 1), rows, cols]
        } else if most >= cols {
            [1, even_piece(rows, most / cols, 1), cols]
        } else {
            [1, 1, even_piece(cols, most, unit.min(most)).min(cols)]
        };
        Self { grid, sides }
    }

    /// The same blocks, cut so that none spans images.
    pub fn within_images(self) -> Self {
        Self { sides: [1, self.sides[1], self.sides[2]], ..self }
    }

    fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.sides[axis]))
    }

    pub fn count(&self) -> usize {
        self.counts().iter().product()
    }

    /// The cells of a full block.
    pub fn cells(&self) -> usize {
        self.sides.iter().product()
    }

    pub fn get(&self, index: usize) -> Block {
        let [_, down, across] = self.counts();
        let place = [index / across / down, index / across % down, index % across];
        let first = [0, 1, 2].map(|axis| place[axis] * self.sides[axis]);
        let [images, rows, cols] =
            [0, 1, 2].map(|axis| self.sides[axis].min(self.grid[axis] - first[axis]));
        Block { image: first[0], row: first[1], col: first[2], images, rows, cols }
    }

    /// The first and the last block. Consecutive blocks come in no other sizes.
    pub fn extremes(&self) -> [Block; 2] {
        [self.get(0), self.get(self.count() - 1)]
    }
}

impl Block {
    pub fn cells(&self) -> usize {
        self.images * self.rows * self.cols
    }

    /// The image, row and column, within the block, of every `step`-th cell of each row.
    #[inline(always)]
    pub fn walk(&self, step: usize) -> impl Iterator<Item = [usize; 3]> + use<> {
        let (Self { images, rows, cols, .. }, mut next) = (*self, [0; 3]);
        core::iter::from_fn(move || {
            let cell @ [image, row, col] = next;
            next = match cell {
                _ if col + step < cols => [image, row, col + step],
                _ if row + 1 < rows => [image, row + 1, 0],
                _ => [image + 1, 0, 0],
            };
            (image < images).then_some(cell)
        })
    }
}

/// The multiple of `unit` that cuts `len` into the fewest, most even pieces of about `most`.
pub(super) fn even_piece(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit)
}

/// The `index`-th of `count` nearly equal shares of `0..len`.
pub(super) fn share(len: usize, count: usize, index: usize) -> Range<usize> {
    let start = |index: usize| len / count * index + index.min(len % count);
    start(index)..start(index + 1)
}

/// Calls `task(item, scratch)` for each of `items`, handing them to the team a few at a time.
pub(super) fn spread(team: &mut Team<'_>, items: usize, task: &(dyn Fn(usize, &mut [f32]) + Sync)) {
    let parts = items.min(32 * team.count());
    team.run(parts, &|part, scratch| {
        share(items, parts, part).for_each(|item| task(item, scratch))
    });
}

/// Into how many shares to cut each item's `panels`, when the items alone would leave threads
/// idle. Each share repeats the item's preparation.
pub(super) fn shares_of(team: &Team<'_>, items: usize, panels: usize) -> usize {
    let threads = team.count();
    if items >= 4 * threads || items.is_multiple_of(threads) {
        return 1;
    }
    (if items < threads { threads.div_ceil(items) } else { 2 }).min(panels)
}
