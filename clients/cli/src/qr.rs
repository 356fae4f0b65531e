//! Draws a QR code in the terminal, two of its rows to a line.

use anstyle::{Ansi256Color, Style};
use anyhow::{Result, ensure};
use qrcode::{Color, EcLevel, QrCode};

use crate::ui::Ui;

/// The light margin that the standard asks for, in squares.
const MARGIN: usize = 4;
// Themes change the first sixteen colours, and leave these two alone.
const BLACK: Ansi256Color = Ansi256Color(16);
const WHITE: Ansi256Color = Ansi256Color(231);

/// Draws nothing if the terminal is too narrow, since a code that wraps cannot be scanned.
pub fn draw(ui: &mut Ui, text: &str) -> Result<()> {
    let code = QrCode::with_error_correction_level(text, EcLevel::L)?;
    let side = code.width() + 2 * MARGIN;
    ensure!(side <= ui.columns, "the QR code needs a terminal that is {side} columns wide");
    let inside = |place: usize| place.checked_sub(MARGIN).filter(|&place| place < code.width());
    let is_light = |x, y| inside(x).zip(inside(y)).is_none_or(|square| code[square] == Color::Light);
    for y in (0..side).step_by(2) {
        for x in 0..side {
            let (style, cell) = cell(is_light(x, y), is_light(x, y + 1), ui.has_color());
            ui.piece(style, cell);
        }
        ui.line(&[]);
    }
    Ok(())
}

fn cell(is_top_light: bool, is_bottom_light: bool, has_color: bool) -> (Style, &'static str) {
    if has_color {
        // A background fills the space between lines, which a block character leaves open in some fonts.
        let [top, bottom] = [is_top_light, is_bottom_light].map(|is_light| if is_light { WHITE } else { BLACK });
        return (bottom.on(top), if top == bottom { " " } else { "▄" });
    }
    let cell = match (is_top_light, is_bottom_light) {
        (true, true) => "█",
        (true, false) => "▀",
        (false, true) => "▄",
        (false, false) => " ",
    };
    (Style::new(), cell)
}
