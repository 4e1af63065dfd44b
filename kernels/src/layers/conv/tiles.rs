//! Moves Winograd's tiles between a shard and their transformed form.

use crate::simd::{Simd, Vector};
use crate::workers::LINE;
use core::ops::Range;

/// The side of a tile of outputs, and of the tile of inputs behind it.
pub(super) const TILE: usize = 4;
pub(super) const SIDE: usize = 6;
pub(super) const POSITIONS: usize = SIDE * SIDE;
/// Tiles in a block: one register tile of pixels, which keeps its spectra in the level 2 cache.
pub(super) const BLOCK: usize = 3;

/// A shard, as tiles of `N` by `N` pixels that start every four.
#[derive(Clone, Copy)]
pub(super) struct Image<const N: usize> {
    pub start: *mut f32,
    pub channels: usize,
    pub size: [usize; 2],
    pub padding: [usize; 2],
    pub tiles_across: usize,
}

/// Transformed tiles, `[position][channel][tile][lane]`.
#[derive(Clone, Copy)]
pub(super) struct Spectra {
    pub start: *mut f32,
    pub stride: usize,
}

/// Where a tile starts in a plane, with a bit for each of its pixels that is in the image, and for
/// each that an earlier tile covers too.
#[derive(Clone, Copy, Default)]
struct Place {
    offset: usize,
    inside: u64,
    shared: u64,
}

/// Applies a 1-D transform along both axes.
#[inline(always)]
pub(super) fn both_axes<V: Vector, const FROM: usize, const TO: usize>(
    tile: [[V; FROM]; FROM],
    transform: impl Fn([V; FROM]) -> [V; TO],
) -> [[V; TO]; TO] {
    let mut columns = [[tile[0][0]; FROM]; TO];
    for y in 0..FROM {
        let row = transform(tile[y]);
        for x in 0..TO {
            columns[x][y] = row[x];
        }
    }
    let mut result = [[tile[0][0]; TO]; TO];
    for x in 0..TO {
        let column = transform(columns[x]);
        for y in 0..TO {
            result[y][x] = column[y];
        }
    }
    result
}

impl<const N: usize> Image<N> {
    fn places(&self, tiles: Range<usize>, lanes: usize) -> [Place; BLOCK] {
        fn bits<const N: usize>(rows: impl Fn(usize) -> bool, cols: impl Fn(usize) -> bool) -> u64 {
            let row: u64 = (0..N).filter(|&x| cols(x)).map(|x| 1 << x).sum();
            (0..N).filter(|&y| rows(y)).map(|y| row << (y * N)).sum()
        }
        let mut places = [Place::default(); BLOCK];
        for (place, tile) in places.iter_mut().zip(tiles) {
            let (down, across) = (tile / self.tiles_across, tile % self.tiles_across);
            let top = (down * TILE).wrapping_sub(self.padding[0]);
            let left = (across * TILE).wrapping_sub(self.padding[1]);
            *place = Place {
                offset: top.wrapping_mul(self.size[1]).wrapping_add(left).wrapping_mul(lanes),
                inside: bits::<N>(
                    |y| top.wrapping_add(y) < self.size[0],
                    |x| left.wrapping_add(x) < self.size[1],
                ),
                shared: !bits::<N>(
                    |y| down == 0 || y + TILE >= N,
                    |x| across == 0 || x + TILE >= N,
                ),
            };
        }
        places
    }

    /// The address of a tile's pixel, if it is in the image.
    #[inline(always)]
    fn pixel<S: Simd>(
        &self,
        simd: S,
        channel: usize,
        place: &Place,
        y: usize,
        x: usize,
    ) -> Option<*mut f32> {
        if place.inside >> (y * N + x) & 1 == 0 {
            return None;
        }
        let (row, plane) = (self.size[1] * S::LANES, self.size[0] * self.size[1] * S::LANES);
        let corner = self.start.wrapping_add(channel * plane).wrapping_add(place.offset);
        let pixel = corner.wrapping_add(y * row).wrapping_add(x * S::LANES);
        // Planes are too far apart for the hardware to follow.
        if x + TILE >= N && (x * S::LANES).is_multiple_of(LINE) {
            simd.prefetch(pixel.wrapping_add(plane));
        }
        Some(pixel)
    }

    /// Transforms a block of tiles into `spectra`.
    ///
    /// # Safety
    /// The image must be readable, and the spectra writable for a block.
    #[inline(always)]
    pub(super) unsafe fn expand<S: Simd>(
        self,
        simd: S,
        tiles: Range<usize>,
        spectra: Spectra,
        transform: impl Fn([S::Vector; N]) -> [S::Vector; SIDE] + Copy,
    ) {
        let (places, mut slot) = (self.places(tiles.clone(), S::LANES), spectra.start);
        // SAFETY: the caller vouches for the image and the spectra.
        simd.enter(
            #[inline(always)]
            move || unsafe {
                for channel in 0..self.channels {
                    for place in &places[..tiles.len()] {
                        let mut tile = [[simd.zero(); N]; N];
                        for y in 0..N {
                            for x in 0..N {
                                if let Some(pixel) = self.pixel(simd, channel, place, y, x) {
                                    tile[y][x] = simd.load(pixel);
                                }
                            }
                        }
                        let tile = both_axes(tile, transform);
                        for position in 0..POSITIONS {
                            tile[position / SIDE][position % SIDE]
                                .store(slot.add(position * spectra.stride));
                        }
                        slot = slot.add(S::LANES);
                    }
                }
            },
        );
    }

    /// Transforms a block of `spectra` back, and stores `finish(channel, value)`, added to what
    /// earlier tiles left where they overlap. Returns whether all values were finite.
    ///
    /// # Safety
    /// The image must be writable, and the spectra readable for a block.
    #[inline(always)]
    pub(super) unsafe fn contract<S: Simd>(
        self,
        simd: S,
        tiles: Range<usize>,
        spectra: Spectra,
        transform: impl Fn([S::Vector; SIDE]) -> [S::Vector; N] + Copy,
        finish: impl Fn(usize, S::Vector) -> S::Vector,
    ) -> bool {
        let (places, mut slot) = (self.places(tiles.clone(), S::LANES), spectra.start);
        // SAFETY: the caller vouches for the image and the spectra.
        simd.enter(
            #[inline(always)]
            move || unsafe {
                let mut probes = [simd.zero(); 2];
                for channel in 0..self.channels {
                    for place in &places[..tiles.len()] {
                        let mut tile = [[simd.zero(); SIDE]; SIDE];
                        for position in 0..POSITIONS {
                            tile[position / SIDE][position % SIDE] =
                                simd.load(slot.add(position * spectra.stride));
                        }
                        slot = slot.add(S::LANES);
                        let tile = both_axes(tile, transform);
                        for y in 0..N {
                            for x in 0..N {
                                let Some(pixel) = self.pixel(simd, channel, place, y, x) else {
                                    continue;
                                };
                                let mut value = tile[y][x];
                                if y.min(x) + TILE < N && place.shared >> (y * N + x) & 1 != 0 {
                                    value = value + simd.load(pixel);
                                }
                                // Zero times anything that is not finite is NaN.
                                probes[x % 2] = value.mul_add(simd.zero(), probes[x % 2]);
                                finish(channel, value).store(pixel);
                            }
                        }
                    }
                }
                !S::Vector::any((probes[0] + probes[1]).is_nan())
            },
        )
    }
}
