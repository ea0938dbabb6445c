use std::fs;

/// Fails after an upgrade of inorder that brings a migration, until it has been copied.
#[test]
fn inorders_migrations_have_been_copied() {
    for &(name, sql) in inorder::MIGRATIONS {
        let copy = fs::read_to_string(format!("migrations/{name}")).unwrap_or_default();
        assert!(copy.lines().eq(sql.lines()), "Copy inorder's {name} into migrations/.");
    }
}
