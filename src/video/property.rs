//! Properties that only some versions of an element have.

use gst::prelude::*;

pub(super) fn set_if_present(element: &gst::Element, property: &str, value: &str) {
    if element.has_property(property) {
        element.set_property_from_str(property, value);
    }
}
