// Package compress runs files and folders of images through FreeFileTools into an
// output folder, as a bulk job. It is what the command "harborkit compress" does.
//
// [Find] lists the images and their outputs, and [Tree.Job] returns the job to
// pass to [bulk.Run]. Give the client a [freefiletools.Config.CacheDir], so that
// no result is paid for twice.
//
// An output appears whole or not at all, and is never larger than its input. An
// input is never replaced, and neither is any other file that was not made from
// the same input, unless [Options.Overwrite] says so. To know which is which, the
// job keeps a hidden folder, .harborkit, in the output folder. Only that
// is private: the other folders and the outputs follow the umask.
//
// # A source folder that is renamed
//
// An image that has not changed is known by its content, wherever it is. One that has changed
// is known by its place in the source folder. A folder counts as a renamed one if that one is
// gone, and at least half of the images that have outputs from it are unchanged. Otherwise it
// may be another folder with the same names, and its changed images are [File.InTheWay].
package compress
