//! Networks as data: layers, how they connect, and their weights.
//!
//! ```
//! use convlane::nn::{Network, Window};
//!
//! let network = Network::builder(&[1, 28, 28])
//!     .conv(8, Window::new(3).padding(1)).relu().named("stem")
//!     .conv(8, Window::new(3).padding(1)).add("stem").relu()
//!     .max_pool(2).flatten().dense(10)
//!     .build(0)?;
//! assert_eq!(network.weights("0.weight")?.shape(), [8, 1, 3, 3]);
//! # Ok::<(), convlane::Error>(())
//! ```
//!
//! Shapes are those of one sample: `[features]`, `[channels, length]` or `[channels, rows, columns]`.
//! Layers, weight names, layouts and initial values follow PyTorch.

mod architecture;
mod builder;
mod layer;
mod network;
mod window;

pub use architecture::{Architecture, Node, Tensor};
pub use builder::Builder;
pub use layer::{Conv, Layer};
pub use network::Network;
pub use window::Window;

pub(crate) use layer::{Operation, Role};
