//! Sets GStreamer properties that only some elements, or some versions of an element, have.

use gst::prelude::*;

/// Does nothing if `element` lacks the property, where GStreamer's own setter would panic.
pub(super) fn set_if_present(element: &gst::Element, property: &str, value: &str) {
    if element.has_property(property) {
        element.set_property_from_str(property, value);
    }
}
