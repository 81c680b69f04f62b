//! The clouds' instance types that come with a GPU.

use std::sync::LazyLock;

use lazy_regex::Regex;

use crate::{product_names, product_table::Product, table::rows};

/// A family of instance types, which differ only in size.
pub(crate) struct Instance {
    /// A type's name with `*` for its size.
    family: &'static str,
    pub gpu: &'static str,
    pub product: &'static Product,
    pub host: &'static str,
}

fn all() -> &'static [Instance] {
    static TABLE: LazyLock<Vec<Instance>> = LazyLock::new(|| {
        rows(crate::table::text("instance-types"))
            .map(|[family, gpu, host, _source]| Instance {
                family,
                gpu,
                product: product_names::find(gpu).expect("a built-in instance has a known GPU"),
                host,
            })
            .collect()
    });
    &TABLE
}

/// The family of a name that has the form of an instance type.
fn family(name: &str) -> Option<String> {
    static FORMS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        let aws = r"^(?:ml\.)?([a-z]+\d[a-z\d-]*)\.(?:\d*x?large|medium|metal(?:-\w+)?)$";
        let google = r"^([a-z]\d[a-z]?-(?:standard|custom|highmem|highcpu|[a-z]+gpu))-\d[a-z\d-]*$";
        let azure = r"^(?:standard_)?(n[cdgv]c?)\d+[a-z]*(_\w+?)??(?:_promo)?$";
        [(aws, "${1}.*"), (google, "${1}-*"), (azure, "${1}*${2}")]
            .map(|(form, family)| (Regex::new(form).expect("the pattern is valid"), family))
    });
    let name = name.trim().to_lowercase();
    let (form, family) = FORMS.iter().find(|(form, _)| form.is_match(&name))?;
    Some(form.replace(&name, *family).into_owned())
}

pub(crate) fn find(name: &str) -> Option<&'static Instance> {
    let family = family(name)?;
    all()
        .iter()
        .find(|row| row.family.eq_ignore_ascii_case(&family))
}

/// Whether `name` is an instance type that says nothing of its GPU, as Google's N1 types do.
pub(crate) fn has_no_fixed_gpu(name: &str) -> bool {
    family(name).is_some() && find(name).is_none()
}
