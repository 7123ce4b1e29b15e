//! Who may change a file on Windows.

use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::LazyLock;

use windows_sys::Win32::Foundation::{ERROR_SHARING_VIOLATION, GENERIC_ALL, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::{ConvertSidToStringSidA, GetSecurityInfo, SE_FILE_OBJECT};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACL, DACL_SECURITY_INFORMATION, GetAce, GetTokenInformation, INHERIT_ONLY_ACE,
    OWNER_SECURITY_INFORMATION, PSID, TOKEN_ELEVATION, TOKEN_INFORMATION_CLASS, TOKEN_QUERY, TOKEN_USER,
    TokenElevation, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_APPEND_DATA, FILE_DELETE_CHILD, FILE_WRITE_DATA, READ_CONTROL, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::windows::{open_with, succeeded};
use crate::host::Host;

/// The system, the administrators, whoever owns the file, and Windows's own installer.
const ABOVE_SUSPICION: &[&str] =
    &["S-1-5-18", "S-1-5-32-544", "S-1-3-4", "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"];
/// The kinds of entry that grant rights: outright, and under a condition.
const GRANTING_KINDS: [u8; 2] = [0, 9];
/// The rights with which someone can swap what is in a folder.
const REPLACE: u32 = FILE_DELETE_CHILD | WRITE_DAC | WRITE_OWNER | GENERIC_ALL;
/// The rights to change a file, or to add one to a folder.
const WRITE: u32 = FILE_WRITE_DATA | FILE_APPEND_DATA | GENERIC_WRITE;

static USER: LazyLock<Option<String>> = LazyLock::new(|| {
    // SAFETY: this is the record for that class, and it points to a valid identifier.
    about_user(TokenUser, |record| unsafe { identifier((*record.cast::<TOKEN_USER>()).User.Sid) })?
});

/// Passes `read` one record of this process's token.
fn about_user<T>(class: TOKEN_INFORMATION_CLASS, read: impl FnOnce(*const c_void) -> T) -> Option<T> {
    let (mut token, mut record, mut used) = (null_mut(), [0_u64; 32], 0);
    let room = if class == TokenElevation { size_of::<TOKEN_ELEVATION>() } else { size_of_val(&record) } as u32;
    // SAFETY: the token is ours to close, and `record` has at least `room` bytes.
    unsafe {
        succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token)).ok()?;
        let token = OwnedHandle::from_raw_handle(token);
        succeeded(GetTokenInformation(token.as_raw_handle(), class, record.as_mut_ptr().cast(), room, &raw mut used))
            .ok()?;
    }
    Some(read(record.as_ptr().cast()))
}

/// A user's or group's identifier as text. `sid` must be null or valid.
unsafe fn identifier(sid: PSID) -> Option<String> {
    let mut text = null_mut();
    // SAFETY: on success Windows allocates a C string, which is copied and then freed.
    unsafe {
        succeeded(ConvertSidToStringSidA(sid, &raw mut text)).ok()?;
        let copy = std::ffi::CStr::from_ptr(text.cast()).to_string_lossy().into_owned();
        LocalFree(text.cast());
        Some(copy)
    }
}

/// Whether commands already run with an administrator's rights.
pub fn is_administrator() -> bool {
    // SAFETY: this is the record for that class.
    about_user(TokenElevation, |record| unsafe { (*record.cast::<TOKEN_ELEVATION>()).TokenIsElevated != 0 })
        == Some(true)
}

/// Whether this user may change the file or folder.
pub fn can_write(path: &Path) -> bool {
    // That a DLL is in use is found out only after the rights have been checked.
    let in_use = Some(ERROR_SHARING_VIOLATION.cast_signed());
    open_with(path, FILE_WRITE_DATA).map_or_else(|error| error.raw_os_error() == in_use, |_| true)
}

/// Whether only this user or an administrator can change what `path` leads to.
pub fn is_trusted(host: &Host, path: &Path) -> bool {
    let guarded = |(depth, place): (usize, &Path)| {
        // Everyone may add folders to `C:\`, which does no harm to those that are there.
        let rights = REPLACE | if depth == 0 { WRITE } else { 0 } | if place.parent().is_some() { DELETE } else { 0 };
        let is_us = |who: &String| ABOVE_SUSPICION.contains(&who.as_str()) || USER.as_ref() == Some(who);
        holders(place, rights).is_some_and(|holders| holders.iter().all(is_us))
    };
    let chain = |path: &Path| path.ancestors().enumerate().all(guarded);
    chain(path) && chain(&host.resolve(path))
}

/// The owner, and those who hold any of `rights`. `None` when that is unknown, or is everyone.
fn holders(path: &Path, rights: u32) -> Option<Vec<String>> {
    let file = open_with(path, READ_CONTROL).ok()?;
    let (mut owner, mut list, mut descriptor): (PSID, *mut ACL, _) = (null_mut(), null_mut(), null_mut());
    let parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
    // SAFETY: `owner`, `list` and its entries point into `descriptor`, which is freed after their last use.
    unsafe {
        let (handle, none) = (file.as_raw_handle(), null_mut());
        if GetSecurityInfo(
            handle,
            SE_FILE_OBJECT,
            parts,
            &raw mut owner,
            none,
            &raw mut list,
            null_mut(),
            &raw mut descriptor,
        ) != 0
        {
            return None;
        }
        let entry = |index: u16| {
            let mut entry = null_mut();
            succeeded(GetAce(list, index.into(), &raw mut entry)).ok().map(|()| entry.cast::<ACCESS_ALLOWED_ACE>())
        };
        let grants = |entry: &*mut ACCESS_ALLOWED_ACE| {
            let header = (**entry).Header;
            let applies = u32::from(header.AceFlags) & INHERIT_ONLY_ACE == 0;
            GRANTING_KINDS.contains(&header.AceType) && applies && (**entry).Mask & rights != 0
        };
        let holders = list.as_ref().and_then(|list| {
            let granted = (0..list.AceCount).filter_map(entry).filter(grants);
            granted.map(|entry| (&raw mut (*entry).SidStart).cast()).chain([owner]).map(|sid| identifier(sid)).collect()
        });
        LocalFree(descriptor);
        holders
    }
}
