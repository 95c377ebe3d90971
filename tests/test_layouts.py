"""`manifest` on each benchmark's names. Every file is empty: only names are read."""

import pytest
from making import write_files

import forgery_ray
from forgery_ray import UsageError
from forgery_ray.sources.inputs import open_files
from forgery_ray.sources.manifests import write_manifest

# For each layout: the images, as name, label, group and mask; and the other files.
LAYOUTS = {
    "CASIA v1": (
        [
            ("Au/Au_ani_0001.jpg", "authentic", 0, None),
            ("Au/Au_ani_0002.jpg", "authentic", 1, None),
            ("Au/Au_nat_0075.jpg", "authentic", 0, None),
            (
                "Sp/Sp_D_NNN_A_ani0001_nat0075.0288.jpg",
                "splice",
                0,
                "gt/Sp_D_NNN_A_ani0001_nat0075_0288_gt.png",
            ),
            (
                "Sp/Sp_D_NRN_A_ani0002_ani0009_0501.jpg",
                "copy_move",
                1,
                "gt/Sp_S_NRN_A_ani0002_ani0002_0501_gt.png",
            ),
            (
                "Sp/Sp_S_NNN_T_txt0001_txt0001_0501.jpg",
                "copy_move",
                2,
                "gt/Sp_S_NNN_T_txt0001_txt0001_0501_gt.png",
            ),
        ],
        ["Au/Thumbs.db", "Au/._Au_ani_0001.jpg"],
    ),
    "CASIA v2": (
        [
            ("Au/Au_ani_10118.jpg", "authentic", 0, None),
            ("Au/Au_sec_00098.bmp", "authentic", 1, None),
            (
                "Tp/Tp_D_CRN_M_N_ani10118_sec00098_11619.tif",
                "splice",
                0,
                "CASIA 2 Groundtruth/Tp_D_CRN_M_N_ani10118_sec00098_11619_gt.png",
            ),
            ("Tp/Tp_S_NNN_S_B_sec00098_sec00098_00007.jpg", "copy_move", 1, None),
        ],
        [],
    ),
    "Columbia": (
        [
            ("4cam_auth/canong3_02_sub_01.tif", "authentic", 0, None),
            ("4cam_auth/canong3_02_sub_02.tif", "authentic", 0, None),
            (
                "4cam_splc/canong3_nikond70_sub_01.tif",
                "splice",
                None,
                "4cam_splc/edgemask/canong3_nikond70_sub_01_edgemask.jpg",
            ),
        ],
        [
            "4cam_auth/edgemask/canong3_02_sub_01_edgemask.jpg",
            "4cam_splc/edgemask/canong3_nikond70_sub_01_edgemask_3.jpg",
        ],
    ),
    "MICC-F220": (
        [
            ("DSC_0535_scale.jpg", "authentic", 0, None),
            ("DSC_0535tamp131.jpg", "copy_move", 0, None),
            ("sony_61_scale.jpg", "authentic", 1, None),
        ],
        ["groundtruthDB_220.txt"],
    ),
    "MICC-F600": (
        [
            ("DSC_1_scale.jpg", "authentic", 0, None),
            ("barrier_r30.png", "copy_move", 1, "barrier_r30_gt.png"),
        ],
        [],
    ),
    "CoMoFoD": (
        [
            ("001_F.png", "copy_move", 0, "001_B.png"),
            ("001_F_JC1.jpg", "copy_move", 0, "001_B.png"),
            ("001_O_BC2.png", "authentic", 0, None),
            ("002_O.png", "authentic", 1, None),
        ],
        ["001_M.png"],
    ),
    "COVERAGE": (
        [("image/1.tif", "authentic", 0, None), ("image/1t.tif", "copy_move", 0, "mask/1forged.tif")],
        ["mask/1copy.tif", "mask/1paste.tif"],
    ),
    "Defacto": (
        [
            ("coco/000000195755.jpg", "authentic", 0, None),
            ("copymove_img/img/0_000000000071.tif", "copy_move", 1, None),
            (
                "splicing_1_img/img/0_000000195755.tif",
                "splice",
                0,
                "splicing_1_annotations/probe_mask/0_000000195755.jpg",
            ),
        ],
        [
            "splicing_1_annotations/donor_mask/0_000000195755.tif",
            "splicing_2_annotations/probe_mask/0_000000195755.jpg",
        ],
    ),
    "class folders": (
        [
            ("=cmd/AI/1.png", "ai_generated", None, None),
            ("FAKE/2.jpg", None, None, None),
            ("Real/3.jpg", "authentic", None, None),
            ("Tampered/3.jpg", "tampered", None, "masks/3.png"),
            ("Tampered/4.jpg", "tampered", None, "Tampered/4_mask.png"),
        ],
        ["README.md"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_groups_and_masks(tmp_path, layout):
    expected, others = LAYOUTS[layout]
    names = [name for image, _, _, mask in expected for name in (image, mask) if name]
    folder = write_files(tmp_path / layout, dict.fromkeys([*names, *others], b""))
    assert forgery_ray.manifest(folder, folder / "m.csv").total() == len(expected)
    items = list(open_files(str(folder / "m.csv"), ""))
    groups = list(dict.fromkeys(item["group"] for item in items if item["group"]))
    found = [
        (i["uri"], i["label"], groups.index(i["group"]) if i["group"] else None, i["mask"]) for i in items
    ]
    assert found == [
        (f"{folder}/{name}", label, group, mask and f"{folder}/{mask}")
        for name, label, group, mask in expected
    ]
    assert "\n=" not in (folder / "m.csv").read_text()


def test_splits_and_other_folder_names(root):
    write_files(root, dict.fromkeys(["d/Train/fake/a.jpg", "d/valid/real/b.jpg"], b""))
    forgery_ray.manifest(f"{root}/d", f"{root}/elsewhere/m.csv", labels="fake=ai_generated")
    found = [
        (item["uri"], item["label"], item["split"]) for item in open_files(f"{root}/elsewhere/m.csv", "")
    ]
    assert found == [
        (f"{root}/d/Train/fake/a.jpg", "ai_generated", "train"),
        (f"{root}/d/valid/real/b.jpg", "authentic", "validation"),
    ]
    with pytest.raises(UsageError, match="--overwrite"):
        forgery_ray.manifest(f"{root}/d", f"{root}/elsewhere/m.csv")


def test_each_image_gets_the_nearest_mask_and_no_mask_is_an_image(tmp_path):
    images = ["test/splice/1.png", "train/authentic/1.png", "train/splice/1.png", "train/splice/2.png"]
    masks = ["test/labels/1.png", None, "train/masks/splice/1.png", "train/splice/mask_2.png"]
    folder = write_files(
        tmp_path / "d", dict.fromkeys([*images, *filter(None, masks), "train/masks/authentic/1.png"], b"")
    )
    forgery_ray.manifest(folder, tmp_path / "m.csv")
    assert [item["mask"] for item in open_files(str(tmp_path / "m.csv"), "")] == [
        m and f"{folder}/{m}" for m in masks
    ]
    assert [item["uri"] for item in open_files(str(folder), "")] == [f"{folder}/{name}" for name in images]


def test_class_folders_beside_a_benchmark_are_kept(tmp_path):
    write_files(tmp_path, dict.fromkeys(["Au/Au_ani_0001.jpg", "ai_generated/a.png"], b""))
    assert forgery_ray.manifest(tmp_path, tmp_path / "m.csv") == {"authentic": 1, "ai_generated": 1}


def test_a_list_of_images_is_never_written_over_by_another(tmp_path):
    for _ in range(2):
        write_manifest(f"{tmp_path}/m.csv", [{"uri": "a"}], overwrite=False)
    with pytest.raises(UsageError, match="--overwrite"):
        write_manifest(f"{tmp_path}/m.csv", [{"uri": "b"}], overwrite=False)


def test_numbered_photographs_are_no_benchmark(tmp_path):
    with pytest.raises(UsageError, match="is not laid out as"):
        forgery_ray.manifest(write_files(tmp_path, {f"{n}.jpg": b"" for n in range(9)}), tmp_path / "m.csv")
