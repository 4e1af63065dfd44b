//! The integration tests, in one binary so that they link once.

mod allocation;
#[cfg(feature = "cli")]
mod check_command;
#[cfg(feature = "cli")]
mod command;
mod conv;
#[cfg(feature = "cli")]
mod conv_command;
#[cfg(feature = "files")]
mod conv_peers;
mod dataset;
#[cfg(feature = "cli")]
mod export;
#[cfg(feature = "files")]
mod files;
mod fit;
#[cfg(feature = "files")]
mod formats;
mod image_filters;
mod linalg;
#[cfg(feature = "cli")]
mod linalg_command;
#[cfg(feature = "files")]
mod load_images;
#[cfg(feature = "files")]
mod load_tables;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod memory_cap;
#[cfg(feature = "files")]
mod model_files;
mod network;
#[cfg(feature = "files")]
mod pytorch;
#[cfg(feature = "cli")]
mod quantize;
mod random_network;
#[cfg(feature = "cli")]
mod signal_commands;
mod signals;
#[cfg(feature = "files")]
mod signals_scipy;
#[cfg(feature = "cli")]
mod tflite;
#[cfg(feature = "cli")]
mod train_commands;
